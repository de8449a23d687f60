import pytest
import yaml

from tests.lint.policies import EACH, notes_of, policy_text, underlined


def with_remedy(*steps, **more):
    policy = yaml.safe_load(policy_text("c.tty", forEach=EACH, **more))
    policy["spec"]["rules"][0]["remedy"] = [*steps]
    return yaml.safe_dump(policy, width=999)


@pytest.mark.parametrize(
    ("step", "check", "spot"),
    [
        ({"set": "c.securityContext.runAsNonroot", "value": True}, "unknown-field", "runAsNonroot"),
        ({"remove": "pod.spec.hostPid"}, "unknown-field", "hostPid"),
        ({"set": "c.securityContext", "value": {"privilegd": False}}, "unknown-field", "privilegd"),
        ({"set": "c.tty", "value": "true"}, "remedy-value", "'true'"),
        ({"set": "c.tty", "value": "{{ c.name }}"}, "remedy-value", "'{{ c.name }}'"),
        ({"set": "c.args", "value": "a"}, "remedy-value", "a"),
        ({"set": "c.imagePullPolicy", "value": "always"}, "remedy-value", "always"),
        ({"set": "c.resources.limits.memory", "value": "1GB"}, "remedy-value", "1GB"),
        ({"add": "c.env", "value": {"name": "A", "value": 1}}, "remedy-value", "1"),
        ({"set": "c.image", "value": "params.image"}, "remedy-value", "params.image"),
        ({"add": "c.image", "value": "a"}, "not-a-list", "c.image"),
        ({"remove": "c.tty", "when": "c.stdn"}, "unknown-field", "stdn"),
    ],
)
def test_mistakes(step, check, spot):
    [note] = notes_of(text := with_remedy(step))
    assert (note.check, underlined(note, text)) == (check, spot)


def test_what_only_a_remedy_uses_is_used():
    steps = [
        {"set": "c.resources.limits", "value": {"cpu": 1, "memory": "{{ params.memory }}"}},
        {"add": "c.ports", "value": {"containerPort": 80, "name": "{{ short }}-http"}},
        {"set": "c.readinessProbe.tcpSocket.port", "value": 80},
        {"set": "pod.metadata.labels", "value": {"team": "shop"}},
    ]
    assert notes_of(with_remedy(*steps, params={"memory": "1Gi"}, variables={"short": "object.kind"})) == []


def test_mutate_with_no_remedy():
    [note] = notes_of(with_remedy(mutate=True))
    assert (note.check, note.subject) == ("unused", "mutate")
