"""The jobs of `gateformer run`, wherever the service shows them."""

import time
from contextlib import closing

from playwright.sync_api import expect

from service.stores import open_existing_store
from service.stores.base import JOBS
from service.stores.jobs import JobRecord
from tests.servers import eventually
from tests.service.console.pages import PHONE

FEED = "https://news.example/a/long/way/to/the/feed/of/all/the/stories/that/it/has/rss.xml"
VARIABLES = {"GATEFORMER_JOBS": f'["{FEED}", "backup"]'}


def test_a_failed_job_and_a_quiet_source_show_in_the_console_the_probe_and_the_metrics(
    visit, service
):
    page, now = visit(**PHONE), time.time()
    expect(page.locator("#jobs summary")).to_have_text("2 jobs, none in trouble.")
    records = {
        FEED: JobRecord(succeeded_at=now, story_times=[now - 3 * 86_500], quiet_at=now - 1),
        "backup": JobRecord(failed=True, detail="No space left on device"),
    }
    with closing(open_existing_store(service.state, None)) as store:
        for name, record in records.items():
            store.put_document(JOBS, name, record.model_dump_json().encode(), now)
    eventually(lambda: service.get("/readyz").json()["degraded"] == ["job_quiet", "job_failed"])
    metrics = service.get("/metrics").text
    assert f'gateformer_job_trouble{{name="{FEED}",state="quiet"}} 1.0' in metrics
    assert 'gateformer_job_trouble{name="backup",state="failed"} 1.0' in metrics

    page.reload()
    page.get_by_text(f"{FEED} has gone quiet. backup failed.").click()
    expect(page.locator("#jobs tbody tr")).to_contain_text(["3 days ago", "No space left"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
