"""Publishes a season's state to an MQTT broker, and forwards stop and pause commands."""

import asyncio
import dataclasses
import json
import sqlite3
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import lru_cache
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from garden_core.storage.season_run import SeasonRun
from garden_dashboard.controls import CommandResponse, SeasonControls
from garden_dashboard.mqtt import discovery
from garden_dashboard.mqtt.state import build_alerts_message, build_state_message
from garden_dashboard.snapshot import SeasonSnapshot, get_journal_version
from garden_dashboard.status import get_bed_status
from garden_dashboard.views import list_photo_days
from garden_season.notifier import PeriodicThread

PUBLISH_PERIOD_S = 1.0
MAX_RECONNECT_DELAY_S = 30
SESSION_EXPIRY_S = 30 * 24 * 3600
PLAIN_PORT, TLS_PORT = 1883, 8883


class MqttBridge:
    """Connects in the background, and reconnects until `close`. An outage raises no exception.

    Args:
        run: A season whose bed has an `mqtt` section.
        controls: The season's running nodes.
        report_connection: Receives the reason for each failed connection, and "" on success.

    Raises:
        OSError: `password_file` cannot be read.
    """

    def __init__(
        self, run: SeasonRun, controls: SeasonControls, report_connection: Callable[[str], None]
    ) -> None:
        bed = run.store.get_bed()
        assert bed.mqtt is not None
        self._settings = settings = bed.mqtt
        self._run = run
        self._controls = controls
        self._report_connection = report_connection
        self._topics = discovery.MqttTopics(bed)
        self._snapshot_at = lru_cache(1)(lambda _: SeasonSnapshot(run, run.store.get_bed()))
        # By topic: the payload last published on this connection or, for the photo, its day.
        self._published: dict[str, object] = {}
        self._should_republish = threading.Event()

        client_id = f"polygarden_{self._topics.device_id}"
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5
        )
        if settings.username:
            path = settings.password_file
            password = path.read_text("utf-8-sig", "replace").strip("\r\n") if path else None
            client.username_pw_set(settings.username, password)
        if settings.tls:
            client.tls_set()
        client.will_set(self._topics.availability, discovery.OFFLINE, retain=True)
        client.reconnect_delay_set(max_delay=MAX_RECONNECT_DELAY_S)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: report_connection("the connection failed")
        client.on_message = self._on_message

        # Commands have their own thread, so that a stop never waits for the journal.
        self._command_loop = asyncio.new_event_loop()
        threading.Thread(target=self._command_loop.run_forever, daemon=True).start()
        # The session persists, so that the broker queues a stop while the bridge is away.
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = SESSION_EXPIRY_S
        port = settings.port or (TLS_PORT if settings.tls else PLAIN_PORT)
        client.connect_async(settings.host, port, clean_start=False, properties=properties)
        client.loop_start()
        self._publisher = PeriodicThread(self._publish_changes, PUBLISH_PERIOD_S)

    def close(self) -> None:
        self._publisher.close()
        self._publish_changes()
        self._client.publish(self._topics.availability, discovery.OFFLINE, retain=True)
        self._client.disconnect()
        self._client.loop_stop()
        self._command_loop.call_soon_threadsafe(self._command_loop.stop)

    def _on_connect(
        self, client: paho.Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._report_connection(f"the broker refused the connection ({reason})")
            return
        self._report_connection("")
        client.subscribe(self._topics.home_assistant_status)
        if self._settings.allow_commands:
            # QoS 0 is not queued, so a stale command cannot resume the season. Without
            # retainAsPublished, the broker clears the retain flag for a connected subscriber.
            for topic, qos in (self._topics.stop, 1), (self._topics.pause, 0):
                client.subscribe(topic, options=SubscribeOptions(qos, retainAsPublished=True))
        self._should_republish.set()

    def _on_message(self, _client: paho.Client, _data: Any, message: paho.MQTTMessage) -> None:
        topics, payload = self._topics, message.payload.decode(errors="replace")
        if (message.topic, payload) == (topics.home_assistant_status, discovery.ONLINE):
            self._should_republish.set()
        elif message.retain or not self._settings.allow_commands:
            return
        elif (message.topic, payload) == (topics.stop, discovery.PRESS):
            self._start_command(self._controls.emergency_stop())
        elif message.topic == topics.pause and payload in (discovery.ON, discovery.OFF):
            self._start_command(self._controls.set_paused(payload == discovery.ON))

    def _start_command(self, command: Coroutine[Any, Any, CommandResponse]) -> None:
        async def run_and_reply() -> None:
            self._client.publish(self._topics.reply, json.dumps(dataclasses.asdict(await command)))

        asyncio.run_coroutine_threadsafe(run_and_reply(), self._command_loop)

    def _publish_changes(self) -> None:
        if not self._client.is_connected():
            return
        if self._should_republish.is_set():
            self._should_republish.clear()
            self._published.clear()
        topics = self._topics
        try:
            snapshot = self._snapshot_at(get_journal_version(self._run))
        except sqlite3.Error:
            self._publish_if_changed(topics.availability, discovery.OFFLINE)
            return
        messages = {
            topics.discovery: discovery.build_discovery_message(
                snapshot.bed, snapshot.day, topics, self._settings.allow_commands
            ),
            topics.state: build_state_message(snapshot, get_bed_status(snapshot, self._controls)),
            topics.alerts: build_alerts_message(snapshot),
        }
        for topic, message in messages.items():
            self._publish_if_changed(topic, json.dumps(message))
        self._publish_if_changed(topics.availability, discovery.ONLINE)
        for day in list_photo_days(self._run)[-1:]:
            if self._published.get(topics.photo) != day:
                with suppress(OSError):
                    photo = self._run.get_photo_path(day).read_bytes()
                    self._client.publish(topics.photo, photo, retain=True)
                    self._published[topics.photo] = day

    def _publish_if_changed(self, topic: str, payload: str) -> None:
        if self._published.get(topic) != payload:
            self._published[topic] = payload
            self._client.publish(topic, payload, retain=True)
