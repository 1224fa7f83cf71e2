"""Readers who load their feed, click and come back, and an editor who publishes.

    locust -f loadtest/locustfile.py --headless -u 50 -r 10 -t 1m -H http://127.0.0.1:8000

It stores events and articles, so aim it at a service of its own. If that has keys, set
GATEFORMER_WRITE_KEY here too.
"""

import os
import random
import uuid
from typing import Any

from locust import FastHttpUser, between, task

MEDIAN_HISTORY_LOG, HISTORY_SPREAD = 2.9, 1.1
"""Log-normal with a median of 18 articles and a mean of 33, close to MIND's."""


class Caller(FastHttpUser):
    abstract = True
    key = os.environ.get("GATEFORMER_WRITE_KEY")
    default_headers = {"Authorization": f"Bearer {key}"} if key else {}


class Reader(Caller):
    wait_time = between(0.2, 1)

    def on_start(self) -> None:
        self.user_id = f"locust-{uuid.uuid4().hex}"
        self.known = [item["id"] for item in self.ask("/recommend", k=300).get("items", [])]
        self.browse_and_click()

    def ask(self, path: str, **body: Any) -> dict[str, Any]:
        response = self.client.post(path, json=body)
        return response.json() if response.status_code == 200 else {}

    def history(self) -> list[str]:
        length = min(int(random.lognormvariate(MEDIAN_HISTORY_LOG, HISTORY_SPREAD)), 1000)
        return random.choices(self.known, k=length) if self.known else []

    @task(12)
    def load_the_feed(self) -> None:
        self.ask("/recommend", history=self.history())

    @task(4)
    def browse_and_click(self) -> None:
        shown = [
            item["id"] for item in self.ask("/recommend", user_id=self.user_id).get("items", [])
        ]
        seen = [("impression", id_) for id_ in shown] + [("click", id_) for id_ in shown[:1]]
        events = [{"type": kind, "user_id": self.user_id, "article_id": id_} for kind, id_ in seen]
        self.ask("/events", events=events)

    @task(1)
    def ask_why(self) -> None:
        self.ask("/explain", history=self.history(), k=3)


class Editor(Caller):
    fixed_count = 1
    wait_time = between(1, 3)

    @task
    def publish(self) -> None:
        """Mostly one article, and now and then a wire service's batch."""
        numbers = random.sample(range(1000), 50 if random.random() < 0.05 else 1)
        articles = [
            {
                "id": f"locust-{number}",
                "title": f"Ferry timetable changes on route {random.randrange(10**6)}",
                "category": "travel",
            }
            for number in numbers
        ]
        self.client.put("/articles", json={"articles": articles})
