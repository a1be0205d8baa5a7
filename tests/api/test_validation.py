import pytest

from harness.api.validation import IS_INT_OR_STRING, IS_OPEN, IS_RESOURCE, fits

TEXT = {"type": "string"}
NAMED = {"type": "object", "properties": {"name": TEXT}}
PORT = {"type": "object", "properties": {"port": {"type": "integer"}, "protocol": TEXT | {"default": "TCP"}}}
PORTS = {
    "type": "array",
    "items": PORT,
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["port", "protocol"],
}


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        (NAMED, {"name": None}, {"nmae": "a"}),
        (NAMED | {IS_OPEN: True}, {"other": 1}, {"name": 1}),
        (NAMED | {IS_RESOURCE: True}, {"kind": "A", "metadata": {"name": "a"}}, {"spec": {}}),
        (PORT | {"required": ["port", "protocol"]}, {"port": 1}, {"protocol": "UDP"}),
        (PORT | {"oneOf": [{"required": ["port"]}, {"required": ["protocol"]}]}, {"port": 1}, {}),
        (PORTS, [{"port": 1}, {"port": 1, "protocol": "UDP"}], [{"port": 1}, {"port": 1, "protocol": "TCP"}]),
        ({"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"}, ["a", "b"], ["a", "a"]),
        ({"type": "array", "items": NAMED, IS_OPEN: True}, [{"other": 1}], [None]),
        ({"type": "array", "items": TEXT | {"nullable": True}}, [None], [1]),
        ({IS_INT_OR_STRING: True}, "50%", True),
        ({"type": "integer", "minimum": 1, "exclusiveMinimum": True}, 2, 1),
        (TEXT | {"pattern": r"^\d+$"}, "12", "\u0661"),
        (TEXT | {"pattern": r"^\p{L}+$", "maxLength": 3}, "abc", "abcd"),
        (TEXT | {"pattern": "^[[:alpha:]]+$", "maxLength": 3}, "abc", "abcd"),
    ],
)
def test_a_schema_means_what_it_means_in_a_crd(schema, right, wrong):
    assert fits(right, schema) and not fits(wrong, schema)
