"""Writers that remember what was acknowledged, so that the store can be held to it."""

import asyncio
from itertools import repeat

import aiohttp

from loadtest.processes import Server, eventually
from loadtest.traffic import NO_ANSWER, Answer, Load, send

WRITERS, BATCH = 3, 3


class Ledger:
    def __init__(self) -> None:
        self.statuses: list[int] = []
        """By the write's number. Every third is an upload, and the others are clicks."""

    def writes(self, server: Server, pause: float) -> Load:
        async def write(session: aiohttp.ClientSession) -> Answer:
            await asyncio.sleep(pause)
            number = len(self.statuses)
            self.statuses.append(NO_ANSWER)
            if number % 3 == 0:
                articles = [{"id": id_, "title": f"Ferry {id_}"} for id_ in _ids(number)]
                answer = await send(
                    f"{server.url}/articles", {"articles": articles}, session, "PUT"
                )
            else:
                click = {"type": "click", "user_id": f"writer-{number}"}
                events = [click | {"article_id": id_} for id_ in _ids(number)]
                answer = await send(f"{server.url}/events", {"events": events}, session)
            self.statuses[number] = answer.status
            return answer

        return Load(repeat(write), callers=WRITERS)

    def wait_for(self, count: int) -> None:
        """Until so many more writes are acknowledged."""
        enough = self.statuses.count(200) + count
        eventually(lambda: self.statuses.count(200) >= enough)

    def audit(self, server: Server) -> dict[str, int]:
        """`lost` were acknowledged and are not whole; `torn` are there in part."""
        found = [(status, _stored(server, number)) for number, status in enumerate(self.statuses)]
        return {
            "acknowledged": self.statuses.count(200),
            "lost": sum(status == 200 and count < BATCH for status, count in found),
            "torn": sum(0 < count < BATCH for _, count in found),
        }


def _ids(number: int) -> list[str]:
    return [f"written-{number}-{part}" for part in range(BATCH)]


def _stored(server: Server, number: int) -> int:
    if number % 3 == 0:
        return len(server.call("POST", "/recommend", candidates=_ids(number))["items"])
    response = server.client.get(f"/users/writer-{number}")
    return 0 if response.status_code == 404 else len(response.raise_for_status().json()["history"])
