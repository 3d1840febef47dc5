"""`check`, for a user who may create nothing."""

import pytest

from pipeline.checks.checklist import findings
from pipeline.config.job import Config
from pipeline.deployment.start import Start
from pipeline.kafka.cluster import Cluster

pytestmark = pytest.mark.integration


def test_each_missing_right_is_named_and_none_to_create_is_needed(secured, tmp_path):
    given = {
        "events": {"topic": "rights", "features": ["x"], "label": "label"},
        "job": {"state_dir": tmp_path},
    }
    config = Config.model_validate(dict(secured.connection(secured.kafka("PLAIN"))) | given)

    def failures():
        found = findings(config, Cluster(config), Start())
        return {name: text for name, (level, text) in found if level == "failed"}

    secured.cluster().create(["rights"], 1)
    secured.allow("TOPIC", "rights", "READ")
    found = failures()
    assert "cannot see or create rights.predictions" in found["topics"]
    assert "Read on group smoclust-rights.predictions" in found["permissions"]
    assert "needs Write on the transactional ids" in found["transactions"]

    secured.cluster().create([*config.output_topics.values()], 1)
    secured.allow("GROUP", config.group, "READ")
    secured.allow("TRANSACTIONAL_ID", config.group, "WRITE")
    assert "Write on topic rights.alerts" in failures()["permissions"]

    secured.allow("TOPIC", "rights.", "WRITE")
    assert failures() == {}
