"""The OpenAPI examples. Each works on any running service."""

from typing import Any

from fastapi import Body, Path

ARTICLE_ID, READER_ID = "example-ferry", "example-reader"

QUERY = Body(
    examples=[
        {
            "history": [
                {"title": "Rovers sign a striker before the cup final", "category": "sport"},
                {"title": "Astronomers photograph a comet's twin tails", "category": "science"},
            ],
            "k": 5,
        }
    ]
)
_ARTICLE: dict[str, Any] = {
    "id": ARTICLE_ID,
    "title": "Night ferry to the islands returns in May",
    "abstract": "The crossing will run three times a week, with cabins for forty.",
    "category": "travel",
    "url": "https://example.org/night-ferry",
}
ARTICLES = Body(examples=[{"articles": [_ARTICLE]}])
PATCH = Body(examples=[{"title": "Night ferry to the islands returns in June"}])
EVENTS = Body(
    examples=[{"events": [{"type": "click", "user_id": READER_ID, "article_id": ARTICLE_ID}]}]
)
FEED = Body(examples=[{"frozen": False}])
PINS = Body(examples=[{"pins": [{"article_id": ARTICLE_ID, "position": 1}]}])
NEW_READER = Body(examples=[{}])
ARTICLE = Path(max_length=2048, openapi_examples={"uploaded": {"value": ARTICLE_ID}})
READER = Path(max_length=2048, openapi_examples={"reported": {"value": READER_ID}})
