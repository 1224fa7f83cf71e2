"""The files in deploy/, by their own programs' checks and against the service's real metrics."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from service.server import DRAIN_SECONDS
from service.settings import Settings
from tests.servers import need, post, report

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
QUERIES = [rule["expr"] for rule in RULES] + [
    target["expr"].replace("$__rate_interval", "1m")
    for panel in PANELS
    for target in panel["targets"]
]
ASKED = 'gateformer_requests_total{route="/public/recommend", status="200"}'
LATENCY = 'gateformer_request_seconds_bucket{route="/recommend", le="%s"}'
TROUBLE = 'gateformer_job_trouble{name="%s", state="%s"}'
FAULTS = {
    "GateFormerDown": ('up{job="gateformer"}', "1x60", "0x60"),
    "GateFormerStoreDown": ("gateformer_store_up", "1x60", "0x60"),
    "GateFormerStoreReadOnly": ("gateformer_store_read_only", "0x60", "1x60"),
    "GateFormerStoreLostData": ("gateformer_store_refills_total", "0x60", "0x9 1x50"),
    "GateFormerRetentionHeld": ("gateformer_retention_held", "0x60", "1x60"),
    "GateFormerErrors": ('gateformer_requests_total{status="503"}', "0+1x60", "0+50x60"),
    "GateFormerRefusing": ("gateformer_refused_total", "0+1x60", "0+50x60"),
    "GateFormerDegraded": ('gateformer_degraded_total{reason="overloaded"}', "0+9x60", "0+99x60"),
    "GateFormerSlow": (LATENCY % 0.25, "0+999x60", "0+900x60"),
    "GateFormerPromotionRefused": (
        'gateformer_model_switches_total{result="refused"}',
        "0x60",
        "0x9 1x50",
    ),
    "GateFormerNoClientAddress": (
        'gateformer_degraded_total{reason="no_client_address"}',
        "0x60",
        "0+500x60",
    ),
    "GateFormerMixedVersions": ('gateformer_model_info{version="old"}', "1x9 0x50", "1x60"),
    "GateFormerBrokenReporting": ("gateformer_broken_rails", "0x60", "1x60"),
    "GateFormerStoreUnsafe": ("gateformer_store_unsafe_settings", "0x60", "2x60"),
    "GateFormerRetrainFailed": ('gateformer_retrain_last_result{result="failed"}', "0x60", "1x60"),
    "GateFormerRetrainStale": ("gateformer_retrain_age_seconds", "90000x60", "180000x60"),
    "GateFormerJobFailed": (TROUBLE % ("backup", "failed"), "0x35 1x9 0x15", "1x60"),
    "GateFormerJobLate": (TROUBLE % ("backup", "late"), "0x60", "1x60"),
    "GateFormerSourceQuiet": (TROUBLE % ("https://news.example/rss", "quiet"), "0x60", "1x60"),
}
"""For each alert: a series, its values when all is well, and its values in the fault."""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def promtool(*arguments):
    need("promtool")
    done = run("promtool", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_metric_and_label_that_is_queried_exists_and_the_manual_lists_all(start):
    client = start(jobs=["retrain"])
    client.put("/rails/home", json={}).raise_for_status()
    request_id = post(client, rail="home", history=["wine-1"])["request_id"]
    for kind in ("impression", "click"):
        report(client, kind, "wine-2", request_id=request_id)
    labels, manual = {}, (DEPLOY.parent / "docs" / "operating.md").read_text()
    assert [rule["alert"] for rule in RULES if f"`{rule['alert']}`" not in manual] == []
    for family in text_string_to_metric_families(client.get("/metrics").text):
        name = family.name.removeprefix("gateformer_").removesuffix("_created")
        assert re.search(rf"`{name}(_total)?`", manual), name
        for sample in family.samples:
            labels.setdefault(sample.name, set()).update(sample.labels.items())
    for query in QUERIES:
        selectors = re.findall(r"(gateformer_\w+)(\{.*?\})?", query)
        assert selectors or query.startswith("absent(up")
        for name, matchers in selectors:
            assert set(re.findall(r'(\w+)!?="(.*?)"', matchers)) <= labels[name], query
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))))
        assert grouped <= {label for name, _ in selectors for label, _ in labels[name]}, query


def test_promtool_accepts_the_configuration_and_every_query(tmp_path):
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus.yaml")
    promtool("check", "rules", DEPLOY / "alerts.yaml")
    rules = [{"record": f"query:{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (path := tmp_path / "queries.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "all", "rules": rules}]})
    )
    promtool("check", "rules", path)


def test_each_alert_fires_on_its_fault_and_on_no_other(tmp_path):
    assert set(FAULTS) == {rule["alert"] for rule in RULES}
    well = dict.fromkeys([ASKED, LATENCY % 1, LATENCY % "+Inf"], "0+1000x60")
    well |= {'gateformer_model_info{version="new"}': "1x60"}
    well |= {"gateformer_retrain_interval_seconds": "86400x60"}
    well |= {series: values for series, values, _ in FAULTS.values()}
    cases = [
        {
            "interval": "1m",
            "input_series": [{"series": s, "values": v} for s, v in (well | {series: bad}).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "45m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}],
                }
            ],
        }
        for alert, (series, _, bad) in FAULTS.items()
    ]
    suite = {"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": cases}
    (path := tmp_path / "alerts_test.yaml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", path)


@pytest.mark.parametrize(("interval", "alerts"), [(0, 0), (86400, 1)])
def test_a_retrain_that_never_ran_alarms_only_where_one_is_expected(tmp_path, interval, alerts):
    series = {"age": "Inf " * 60, "interval": f"{interval}x60"}
    case = {
        "interval": "1m",
        "input_series": [
            {"series": f"gateformer_retrain_{name}_seconds", "values": values.strip()}
            for name, values in series.items()
        ],
        "promql_expr_test": [
            {
                "expr": 'count(ALERTS{alertname=~".*Retrain.*", alertstate="firing"}) or vector(0)',
                "eval_time": "45m",
                "exp_samples": [{"labels": "{}", "value": alerts}],
            }
        ],
    }
    suite = {"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": [case]}
    (path := tmp_path / "alerts_test.yaml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", path)


def test_the_dashboard_gives_each_variants_click_rate_over_all_instances(tmp_path):
    (panel,) = (panel for panel in PANELS if panel["title"].startswith("Click rate"))
    each_minute = {
        ("a", "impression", 1): 30,
        ("a", "impression", 2): 34,
        ("a", "click", 1): 16,
        ("a", "goal", 1): 7,
        ("unseen", "impression", 1): 0,
        ("unseen", "click", 1): 1,
    }
    series = 'gateformer_rail_events_total{rail="home", variant="%s", type="%s", instance="%d"}'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": series % k, "values": f"0+{n}x90"} for k, n in each_minute.items()
        ],
        "promql_expr_test": [
            {
                "expr": f"round(100 * ({panel['targets'][0]['expr']}))",
                "eval_time": "80m",
                "exp_samples": [{"labels": '{rail="home", variant="a"}', "value": 25}],
            }
        ],
    }
    (path := tmp_path / "panel_test.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", path)


def test_compose_accepts_the_file_but_not_without_keys(tmp_path):
    plugin = shutil.which("docker") and run("docker", "compose", "version").returncode == 0
    if not plugin and not shutil.which("docker-compose"):
        pytest.skip("Docker Compose is not installed")
    command = ["docker", "compose"] if plugin else ["docker-compose"]
    (tmp_path / "empty").touch()
    command += ["--env-file", tmp_path / "empty", "-f", DEPLOY / "compose.yaml", "config"]
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    assert "deploy/.env" in run(*command, env=bare).stderr

    secrets = {f"GATEFORMER_{role}_KEY": role for role in ("READ", "EVENTS", "WRITE")}
    done = run(*command, env=bare | secrets | {"GRAFANA_PASSWORD": "x"})
    assert done.returncode == 0, done.stderr
    variables = yaml.safe_load(done.stdout)["services"]["gateformer"]["environment"]
    assert set(variables) <= {f"GATEFORMER_{name.upper()}" for name in Settings.model_fields}
    mounted = re.findall(r"- \./(\S+?):", (DEPLOY / "compose.yaml").read_text())
    assert {(DEPLOY / name).is_file() for name in mounted} == {True}


def test_compose_builds_only_stages_that_the_dockerfile_has():
    dockerfile = (DEPLOY.parent / "Dockerfile").read_text()
    stages = re.findall(r"^FROM \S+ AS (\S+)", dockerfile, re.M)
    targets = re.findall(r"target: (\S+)", (DEPLOY / "compose.yaml").read_text())
    assert targets
    assert {*targets, *re.findall(r"--from=(\S+)", dockerfile)} <= set(stages)
    assert stages[-1] == "cpu"
    sent = re.findall(r"^!(\S+)", (DEPLOY.parent / ".dockerignore").read_text(), re.M)
    assert set(re.findall(r"--(?:requirement|constraint) (\S+)", dockerfile)) <= set(sent)


def test_the_kubernetes_manifest_fits_the_image_and_the_service(client, monkeypatch):
    deployment, service = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    dockerfile = (DEPLOY.parent / "Dockerfile").read_text()
    base = dockerfile.partition(" AS base\n")[2].partition("\nFROM ")[0]
    variables = dict(re.findall(r"(GATEFORMER_\w+)=(\S+)", base))
    variables |= {each["name"]: each.get("value", "redis://cache") for each in container["env"]}
    assert set(variables) <= {f"GATEFORMER_{name.upper()}" for name in Settings.model_fields}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = Settings()

    assert container["command"][:2] == ["gateformer", "run"]
    assert not any(mount.get("readOnly") for mount in container["volumeMounts"])
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert [port["containerPort"] for port in container["ports"]] == [settings.port]
    mounts = {Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    assert {settings.model, settings.state, Path(container["command"][-1])} <= mounts
    assert pod["spec"]["terminationGracePeriodSeconds"] > settings.linger_seconds + DRAIN_SECONDS
    assert re.search(r"^USER [1-9]\d*$", base, re.M)  # runAsNonRoot refuses a name
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert client.get(container[probe]["httpGet"]["path"]).is_success
