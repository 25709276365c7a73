"""The tree and the signed notes, against their specifications."""

import json
from base64 import b64decode

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from audit import recording
from audit.catalogue import calls, reference
from audit.verify import merkle, notes
from audit.verify.errors import Broken


def vectors(shared, name):
    return json.loads((shared / "data/rfc6962" / name).read_text())


def root_by_definition(leaves):
    if len(leaves) == 1:
        return leaves[0]
    half = max(2**n for n in range(len(leaves)) if 2**n < len(leaves))
    return merkle.node_hash(root_by_definition(leaves[:half]), root_by_definition(leaves[half:]))


@pytest.mark.shared
def test_roots_match_the_vectors(shared):
    known, tree = vectors(shared, "roots.json"), merkle.Tree()
    roots = [tree.root().hex()]
    for leaf in known["leaf_inputs_hex"]:
        tree.append(merkle.leaf_hash(bytes.fromhex(leaf)))
        roots.append(tree.root().hex())
    assert roots == known["root_hex_by_tree_size"]


@pytest.mark.shared
def test_proofs_match_the_vectors(shared):
    for case in vectors(shared, "inclusion.json"):
        leaf, root, proof = b64decode(case["leafHash"]), b64decode(case["root"]), notes.decode_all(case["proof"] or [])
        assert merkle.is_included(leaf, case["leafIdx"], case["treeSize"], proof, root) != case["wantErr"], case
    for case in vectors(shared, "consistency.json"):
        old, new, proof = b64decode(case["root1"]), b64decode(case["root2"]), notes.decode_all(case["proof"] or [])
        assert merkle.is_consistent(case["size1"], old, case["size2"], new, proof) != case["wantErr"], case


@given(st.integers(1, 70), st.data())
def test_every_proof_holds_only_for_its_own_tree(size, data):
    index = data.draw(st.integers(0, size - 1))
    leaves, tree, other = [merkle.leaf_hash(b"%d" % n) for n in range(size)], merkle.Tree(), merkle.leaf_hash(b"x")
    tree.extend(leaves)
    root = tree.root()
    assert root == root_by_definition(leaves)
    path = [root_by_definition(leaves[a:b]) for a, b in merkle.inclusion_spans(index, size)]
    assert merkle.is_included(leaves[index], index, size, path, root)
    assert not merkle.is_included(other, index, size, path, root)
    proof = [root_by_definition(leaves[a:b]) for a, b in merkle.consistency_spans(index + 1, size)]
    assert merkle.is_consistent(index + 1, root_by_definition(leaves[: index + 1]), size, root, proof)
    assert not merkle.is_consistent(index + 1, root_by_definition([*leaves[:index], other]), size, root, proof)


def test_the_example_of_the_signed_note_specification_verifies():
    key = notes.Key.parse("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")
    signature = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM="
    assert notes.signer(f"This is an example message.\n\n— example.com/foo {signature}\n", [key], "note") == key


def test_a_checkpoint_of_another_log_is_refused_though_the_same_secret_signed_it():
    secret = Ed25519PrivateKey.generate()
    note = notes.sign(notes.Checkpoint("toolcrib/theirs", 0, merkle.fold([])).text(), "toolcrib/mine", [secret])
    with pytest.raises(Broken, match="another log"):
        notes.Checkpoint.open(note, [notes.Key("toolcrib/mine", secret.public_key().public_bytes_raw())])


@given(st.text(), st.integers(0, 2**53 - 1))
def test_an_event_is_canonical_json_on_one_line(text, number):
    data = {"error": text, "usage": {"wall_us": number, "cpu_us": 1}}
    line = recording.draft(calls.CALL_FINISHED, actor="system", data=data, content=b"{}")["event_line"].encode()
    assert line == rfc8785.dumps(json.loads(line))
    assert b"\n" not in line


def test_the_reference_page_is_up_to_date(request):
    assert (request.config.rootpath / "docs/events.md").read_text() == reference.page(), (
        "Run: toolcrib audit events > docs/events.md"
    )
