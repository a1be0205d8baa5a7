"""A failed test's files: written to its folder, and attached to Allure."""

import allure

from harness.api.discovery import EVENTS
from harness.timeline.entries import LogLine
from harness.timeline.excerpt import describe, relevant, render
from harness.timeline.scene import Scene


def save(scene: Scene) -> None:
    """Call it on the test's own thread: Allure loses attachments that are made on others."""
    timeline = scene.timeline
    events = [event for event in timeline.live(EVENTS) if event.namespace == scene.namespace]
    files = {
        "timeline.txt": render(relevant(timeline, scene.namespace)),
        "events.txt": "\n".join("{:+.2f} {}: {}".format(event.at, *describe(event, None)) for event in events),
        "controller.log": "\n".join(line.text for line in timeline.of(LogLine)),
    }
    scene.artifacts.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (scene.artifacts / name).write_text(f"{text}\n", encoding="utf-8")
        allure.attach(f"{text}\n", name, allure.attachment_type.TEXT)
