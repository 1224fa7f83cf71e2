"""Whether a `User-Agent` is a person's, for a log and for a live request alike."""

import re

from crawlerdetect import CrawlerDetect

APPS = re.compile("okhttp|Dart/|Alamofire")
"""The list has every HTTP library, but people read through these, in a publisher's own app."""
LONGEST_AGENT = 256
"""Matching takes time. A crawler that poses as a browser names itself at the end."""


class Crawlers:
    def __init__(self) -> None:
        self._listed = CrawlerDetect()

    def __contains__(self, agent: str) -> bool:
        return bool(self._listed.is_crawler(APPS.sub("", agent[-LONGEST_AGENT:])))
