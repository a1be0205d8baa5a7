"""Manifests give the objects that kubectl gives, and bad ones are refused with a file and a line."""

import datetime
import json
import os
import random
import re
import subprocess
import tracemalloc

import pytest

from harness.api import manifests
from harness.errors import HarnessError
from harness.host import tools

HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"
THING = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}

WRITTEN = {
    "several documents": f"# top\n---\n{HEAD}--- # next\n\n---\n# only a comment\n---\n{HEAD}x: 1\n---\n",
    "List": json.dumps({"apiVersion": "v1", "kind": "List", "items": [THING, THING | {"x": 1}]}),
    "typed list": "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: b}\n- metadata: {name: c}\n",
    "JSON with tabs": json.dumps(THING | {"x": ["\U0001f600", 2.0, 1e3]}, indent="\t"),
    "JSON objects in a row": json.dumps(THING) + "\n" + json.dumps(THING | {"x": 1}),
    "flow YAML": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    "BOM": f"\ufeff{HEAD}".encode(),
    "BOM before JSON": f"\ufeff{json.dumps(THING)}".encode(),
    "UTF-16": f"{HEAD}x: é\n".encode("utf-16"),
    "CRLF": f"{HEAD}x: |\n  one\n  two\n---\n{HEAD}".replace("\n", "\r\n").encode(),
    "anchors": HEAD + "a: &a {p: 1, q: 2}\nb: {p: 9, <<: *a, q: 8}\nc: &a {z: 1}\nd: {<<: [*a, {z: 2, u: 1}]}\n",
    "words": HEAD + "x: [=, 12:30, 2001-01-01, 2001-01-01T00:00:00Z, y, N, oN, off, ~, 'y', <<]\n",
    "numbers": HEAD + "x: [0644, 0o17, 08, 0x1F, 1_000, 1e3, 1.0, 1.10, 1e999, 99999999999999999999999]\n",
    "tags": HEAD + "x: [!!str 1, !!int '3', !!float 1, !!binary aGk=, !other 1]\n",
    "keys": HEAD + "x: {80: a, on: b, 1.5: c, 0x10: d, '<<': e, twice: 1, twice: 2}\n",
    "braces in text": HEAD + "x: '{{ $labels.pod }}'\nz: a-{{b}}\n",
    "generateName": "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: a-}\n",
    "over 256 KB": HEAD + "".join(f"field{n}: {'x' * 100}\n" for n in range(3000)),
}


def as_kubectl_reads(path):
    command = [
        tools.find("kubectl", "1.34"),
        "patch",
        "--local",
        "--type=merge",
        "--patch={}",
        "--output=json",
    ]
    text = subprocess.check_output([*command, "--kubeconfig", os.devnull, "--filename", path], text=True)
    return json.loads("[" + text.replace("\n}\n{", "},{") + "]")


def assert_same_as_kubectl(path):
    def spelled(objects):  # unlike ==, this tells True from 1 and 2.0 from 2
        return json.dumps(objects, sort_keys=True, indent=0).splitlines()

    assert spelled([document.object for document in manifests.load(path)]) == spelled(as_kubectl_reads(path))


@pytest.mark.parametrize("form", WRITTEN)
def test_a_file_gives_the_objects_that_kubectl_gives(form, tmp_path):
    content = WRITTEN[form]
    path = tmp_path / "my manifest.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_same_as_kubectl(path)


def test_words_that_look_like_numbers_are_read_as_kubectl_reads_them(tmp_path):
    choose = random.Random(1)
    words = {"".join(choose.choices("00118_.+-eExXobB:", k=choose.randint(1, 5))) for _ in range(8000)}
    # Some are not YAML, and kubectl takes a sign inside a binary number by accident.
    words = sorted(word for word in words if not re.fullmatch(r"-|.*:|.*b[-+].*", word))
    path = tmp_path / "words.yaml"
    path.write_text(HEAD + "".join(f"word {word} is: {word}\n" for word in words))
    assert_same_as_kubectl(path)


def test_a_folder_is_read_as_kubectl_reads_it(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ["b.yml", "a.yaml", "C.json", "notes.txt", "sub/d.yaml"]:
        (tmp_path / name).write_text(json.dumps(THING | {"from": name}))
    (tmp_path / "empty.yaml").write_text("# nothing yet\n")
    assert_same_as_kubectl(tmp_path)


def test_each_object_says_where_it_came_from():
    text = f"{HEAD}---\n\napiVersion: v1\nkind: PodList\nitems:\n- metadata: {{name: b}}\n"
    assert [document.source for document in manifests.parse(text, "a.yaml")] == [
        "a.yaml, document 1 (line 1)",
        "a.yaml, document 2 (line 6), item 1 (line 9)",
    ]


BOMB = HEAD + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(30))
REFUSED = {
    "empty": ("", "holds no objects"),
    "only comments": ("# a\n---\n", "holds no objects"),
    "template as a value": (HEAD + "x: {{ .Values.x }}\n", "line 4: an unrendered template"),
    "template as a line": (
        HEAD + "{{- if .Values.x }}\nx: 1\n{{- end }}\n",
        "line 4: an unrendered template",
    ),
    "template at the top": ("{{- if .Values.x }}\n" + HEAD, "line 1: an unrendered template"),
    "Jinja": (HEAD + "{% if x %}\n", "line 4: an unrendered template"),
    "template in a name": (HEAD.replace("a}", "'${NAME}'}"), r"line 1\).*metadata.name.*unrendered template"),
    "tab": (HEAD + "x:\n\ty: 1\n", "line 5: a tab"),
    "no-break space": (HEAD.replace("apiVersion: ", "apiVersion:\xa0"), "line 1: a no-break space"),
    "open quote": (HEAD + "x: 'one\ny: 2\n", "not valid YAML.*from line 4"),
    "control character": (HEAD + "x: \x1b[0m\n", r"line 4: the character U\+001B"),
    "not UTF-8": (HEAD.encode() + b"x: caf\xe9\n", "line 4: this is not UTF-8"),
    "no kind": (HEAD + "---\napiVersion: v1\nKind: Pod\n", r"document 2 \(line 5\): `kind` is missing"),
    "no name": ("apiVersion: v1\nkind: Pod\n", "`metadata.name` is missing"),
    "number as a name": (HEAD.replace("a}", "1}"), "`metadata.name` reads as 1.*quotes"),
    "not an object": ("- a\n", "expected an object, found a list"),
    "infinity": (HEAD + "x: .inf\n", "line 4: .inf is not a number"),
    "alias from another document": (f"{HEAD}x: &a 1\n---\n{HEAD}x: *a\n", r"line 9: \*a has no"),
    "alias inside its anchor": (HEAD + "x: &a [*a]\n", r"line 4: \*a has no"),
    "alias bomb": (BOMB, "line 10: aliases expand to more than 16 MiB"),
    "deep YAML": (HEAD + "x: " + "[" * 201 + "]" * 201, "line 4: values are nested more than 200 deep"),
    "bottomless YAML": (HEAD + "x: " + "[" * 10**6, "line 4: .*nest"),
    "deep JSON": ('{"a":' * 10**5, "line 1: .*nest"),
    "too large": (b"#" * (manifests.MAX_BYTES + 1), "larger than 32 MiB"),
}


@pytest.mark.parametrize("mistake", REFUSED)
def test_a_mistake_is_refused_with_its_place(mistake, tmp_path):
    content, message = REFUSED[mistake]
    path = tmp_path / "bad.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(HarnessError, match=f"bad.yaml.*{message}"):
        manifests.load(path)


def test_a_path_with_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(HarnessError, match=r"absent\.yaml: No such file"):
        manifests.load(tmp_path / "absent.yaml")
    with pytest.raises(HarnessError, match=r"has no \.yaml"):
        manifests.load(tmp_path)


def test_objects_share_nothing_with_their_input_or_their_aliases():
    [aliased] = manifests.parse(HEAD + "a: &a {x: 1}\nb: *a\n", "text")
    assert aliased.object["a"] is not aliased.object["b"]
    [copied] = manifests.from_dict(THING, "dict")
    assert copied.object == THING
    assert copied.object["metadata"] is not THING["metadata"]


def test_a_dict_that_json_cannot_carry_names_the_field():
    with pytest.raises(HarnessError, match=r"spec\.0\.at has a date value"):
        manifests.from_dict(THING | {"spec": [{"at": datetime.date(2020, 1, 1)}]}, "dict")


def test_depth_costs_no_memory():
    def peak(depth):
        text = HEAD + "x: " + "[" * depth + "a," * 5000 + "]" * depth
        tracemalloc.start()
        manifests.parse(text, "text")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(190) < 2 * peak(1)
