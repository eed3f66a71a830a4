"""Models and egs of Kaldi's chain2 scripts, made by renaming those of the demo case."""

import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from chaincore import Fst, kaldi
from chaincore._tables.specifier import Source
from chaincore._tables.table import list_entries

OUTPUT, XENT = -0.134708, -0.837136  # Kaldi's figures for the demo case


def write_model(head, xent_head, dummies=("output", "output-xent")):
    """The dummies are wrong, but of the right size."""
    lines = Path("final.mdl").read_bytes().split(b"\n")
    nodes = {line.split()[1]: line for line in lines if line.startswith(b"output-node")}
    output, xent = nodes[b"name=output"], nodes[b"name=output-xent"]

    def named(line, name):
        return line.replace(line.split()[1], f"name={name}".encode(), 1)

    wrong = [named(xent if name == "output" else output, name) for name in dummies]
    lines[lines.index(output)] = b"\n".join([named(output, head), *wrong])
    lines[lines.index(xent)] = named(xent, xent_head)
    Path("final.mdl").write_bytes(b"\n".join(lines))


def write_keys(*queries, table="egs"):
    """An scp file in which the keys end in the queries by turns."""
    entries = enumerate(list_entries(Source.parse(f"{table}.ark")))
    lines = [f"{key}{queries[n % len(queries)]} {place}\n" for n, (key, place) in entries]
    Path(f"{table}.scp").write_text("".join(lines))


def figures(run):
    return {name: totals["log_prob"] for name, totals in run.json["outputs"].items()}


@pytest.mark.parametrize(
    ("query", "head"),
    [
        ("", "output-default"),
        ("?lang=default", "output-default"),
        ("?slang=x&lang=french&aw=1", "output-french"),
    ],
)
def test_the_trained_head_is_scored(compute_prob, query, head):
    write_model(head, f"{head}-xent")
    write_keys(query)
    run = compute_prob("--xent-regularize=0.1", model="final.mdl", egs="egs.scp")
    assert figures(run) == pytest.approx({head: OUTPUT, f"{head}-xent": XENT}, abs=2e-6)


@pytest.mark.parametrize(
    ("query", "head"), [("", "output-default"), ("?lang=fr&aw=1", "output-fr")]
)
def test_python_gets_the_trained_head_too(compute_prob, query, head):
    write_keys(query)
    batch = kaldi.merge_egs(islice(kaldi.read_egs("egs.scp"), 2))
    expected = kaldi.read_nnet("final.mdl")(batch)
    write_model(head, f"{head}-xent")
    nnet = kaldi.read_nnet("final.mdl")
    np.testing.assert_equal(nnet(batch), expected)
    np.testing.assert_equal(nnet(batch, outputs=[head]), {head: expected["output"]})


def test_a_minibatch_of_two_languages_has_no_head(compute_prob):
    write_model("output-default", "output-default-xent")
    write_keys("", "?lang=fr")
    with pytest.raises(ValueError, match=r"no output 'output-default\+fr'"):
        kaldi.read_nnet("final.mdl")(kaldi.merge_egs(islice(kaldi.read_egs("egs.scp"), 2)))


def test_a_head_that_was_renamed_after_training_keeps_its_xent_branch(compute_prob):
    write_model("output", "output-default-xent", dummies=["output-dummy", "output-xent"])
    write_keys("?lang=default")
    run = compute_prob("--xent-regularize=0.1", model="final.mdl", egs="egs.scp")
    assert figures(run) == pytest.approx({"output": OUTPUT, "output-xent": XENT}, abs=2e-6)


def test_a_language_without_a_head(compute_prob):
    write_keys("?lang=french")
    assert figures(compute_prob(model="final.mdl", egs="egs.scp")).keys() == {"output"}
    write_model("output-default", "output-default-xent")
    compute_prob(model="final.mdl", egs="egs.scp").assert_refused("output-french")


def test_each_language_has_its_own_denominator(compute_prob):
    Path("dens").mkdir()
    shutil.copy("den.fst", "dens/default.den.fst")
    for table in "egs", "output":
        write_keys("", "?lang=french", table=table)
    tables = {"model": "output.scp", "egs": "egs.scp"}
    compute_prob(den="dens", **tables).assert_refused("no french.den.fst")

    loops = Fst.from_arcs([(0, 0, label, 4.0) for label in range(1, 97)], {0: 0.0})
    loops.write("dens/french.den.fst")
    both = figures(compute_prob(den="dens", **tables))
    lines = Path("egs.scp").read_text().splitlines(keepends=True)
    for first, language in enumerate(["default", "french"]):
        Path("egs.scp").write_text("".join(lines[first::2]))
        alone = figures(compute_prob(den=f"dens/{language}.den.fst", **tables))
        assert both[f"output-{language}"] == pytest.approx(alone["output"], abs=1e-6)


def test_a_models_folder_serves_as_model_and_as_denominator(compute_prob):
    assert figures(compute_prob(model=".", den=".")) == pytest.approx({"output": OUTPUT}, abs=2e-6)
