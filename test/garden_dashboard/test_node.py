import subprocess
import sys

from garden_dashboard.nodes import diagnostics_monitor
from garden_dashboard.nodes.dashboard_node import DashboardNode

from test.garden_dashboard.helpers import make_populated_run, send_request


def test_node_starts_without_the_web_framework():
    check = (
        "import sys, garden_dashboard.nodes.dashboard_node;"
        "assert not {'fastapi', 'uvicorn', 'plotly'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_diagnostics_are_subscribed_only_while_polled(container, tmp_path, wait_until, monkeypatch):
    node = container.add_node(
        DashboardNode, {"run_dir": str(make_populated_run(tmp_path).directory)}
    )

    def is_subscribed():
        return any(
            subscription.topic_name == "/diagnostics" for subscription in list(node.subscriptions)
        )

    def get_nodes_panel():
        return send_request(node.server, "api/live").json["panels"]["nodes"]

    for _ in range(2):
        assert not is_subscribed()
        wait_until(lambda: "dashboard <small>running" in get_nodes_panel())
        with monkeypatch.context() as patch:
            patch.setattr(diagnostics_monitor, "STALE_TIMEOUT_S", 0)
            assert "gantry <small>not answering" in get_nodes_panel()
            patch.setattr(diagnostics_monitor, "IDLE_TIMEOUT_S", 0)
            wait_until(lambda: not is_subscribed())


def test_commands_report_missing_node(container, tmp_path):
    node = container.add_node(
        DashboardNode, {"run_dir": str(make_populated_run(tmp_path).directory)}
    )
    commands = {"unlock": {}, "pause": {"paused": True}, "water": {"plant": 0, "dose_ml": 50}}
    for name, body in commands.items():
        reply = send_request(node.server, f"api/{name}", body).json
        assert not reply["success"] and "not running" in reply["message"]
