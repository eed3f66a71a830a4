"""Models in the layout of Vosk's small ones, with HCLr.fst and Gr.fst and with no tree.

Real Kaldi builds the graphs, by the steps of its utils/mkgraph_lookahead.sh.
"""

import math
import os
import shutil
import subprocess
from collections import Counter

from tests.kaldi.tones import MODEL, TONES, write_files
from tests.outside import kaldi_program, shared_path


def small_tones(folder, **options):
    """The demo's model. `folder` is made, and returned."""
    return small_model(folder, MODEL, TONES / "lexicon.txt", **options)


def small_digits(folder, **options):
    """The model of real speech in the shared material."""
    top = shared_path("data/kaldi_digits")
    return small_model(folder, top / "vosk", top / "lexicon.txt", lang=top / "lang", **options)


def small_model(folder, model, lexicon, *, lang=None, symbols_in_header=False, fork=False):
    """Without a `lang`, any word may follow any other.

    symbols_in_header: Gr.fst is an acceptor that holds the word list, as in published models.
        Otherwise it maps HCLr.fst's labels to those of words.txt.
    fork: the lexicon is shaped as with silence probabilities, and not as Kaldi's plain one.
    """
    shutil.copytree(model, folder, copy_function=shutil.copyfile)
    for path in folder, *folder.rglob("*/"):
        path.chmod(0o755)
    work = folder / "work"
    if lang:
        write_files(work, {name: lang / name for name in ("L_disambig.fst", "G.fst", "words.txt")})
        write_files(work, {"disambig.int": lang / "phones/disambig.int"})
    else:
        _make_lang(work, folder / "graph/phones.txt", lexicon, fork)
    _run(work, """
        fstdeterminizestar L_disambig.fst | fstarcsort |
            fstcomposecontext --context-size=$(tree-info ../am/tree | awk '/width/{print $2}') \\
                --central-position=$(tree-info ../am/tree | awk '/central/{print $2}') \\
                --read-disambig-syms=disambig.int ilabels | fstarcsort > CL.fst
        make-h-transducer --disambig-syms-out=../graph/disambig_tid.int ilabels ../am/tree \\
            ../am/final.mdl | fstarcsort --sort_type=olabel > Ha.fst
        fstcompose Ha.fst CL.fst | fstdeterminizestar |
            add-self-loops --disambig-syms=../graph/disambig_tid.int --self-loop-scale=1 \\
                --reorder=true ../am/final.mdl | fstarcsort --sort_type=olabel |
            fstconvert --fst_type=olabel_lookahead --save_relabel_opairs=relabel > ../graph/HCLr.fst
        fstrelabel --relabel_ipairs=relabel G.fst | fstarcsort > Gr.fst
        fstconvert --fst_type=const Gr.fst ../graph/Gr.fst
        cp words.txt ../graph
    """)  # fmt: skip
    if symbols_in_header:
        _run(work, """
            awk 'NR == FNR {new[$1] = $2; next} $2 == 0 || $2 in new {print $1, new[$2] + 0}' \\
                relabel words.txt > renumbered.txt
            fstproject Gr.fst | fstsymbols --isymbols=renumbered.txt --osymbols=renumbered.txt |
                fstconvert --fst_type=const > ../graph/Gr.fst
            rm ../graph/words.txt
        """)  # fmt: skip
    for name in "am/tree", "am/den.fst", "am/phone_lm.fst", "graph/HCLG.fst":
        (folder / name).unlink(missing_ok=True)
    return write_files(folder, {"work": None})


def _make_lang(work, phones_txt, lexicon, fork):
    phones = {name: int(n) for name, n in map(str.split, phones_txt.read_text().splitlines())}
    entries = [line.split() for line in lexicon.read_text().splitlines()]
    words = ["<eps>", *dict.fromkeys(word for word, *_ in entries), "#0"]
    back_off, half = max(phones.values()) + 1, math.log(2)
    # State 1 lies between words, and in state 2 silence may come.
    arcs = [f"0 1 {back_off + 1 if fork else 0} 0 {half}", f"0 1 1 0 {half}"]
    arcs += [f"2{arc[1:]}" for arc in arcs] + [f"1 1 {back_off} {len(words) - 1}"]
    homophones, last = Counter(), 2
    for word, *said in entries:
        places = "S" if len(said) == 1 else "B" + "I" * (len(said) - 2) + "E"
        labels = [phones[f"{phone}_{place}"] for phone, place in zip(said, places, strict=True)]
        homophones[tuple(said)] += 1
        labels.append(back_off + 1 + homophones[tuple(said)])
        states = [1, *range(last + 1, last := last + len(labels)), 2]
        for n, label in enumerate(labels):
            arcs.append(f"{states[n]} {states[n + 1]} {label} {words.index(word) * (n == 0)}")
    files = {
        "L.txt": [*arcs, 1],
        "G.txt": [*(f"0 0 {n} {n} 1.79" for n in range(1, len(words) - 1)), 0],
        "words.txt": [f"{word} {n}" for n, word in enumerate(words)],
        "disambig.int": range(back_off, back_off + 2 + max(homophones.values())),
    }
    write_files(work, {name: "".join(f"{x}\n" for x in lines) for name, lines in files.items()})
    _run(work, "fstcompile L.txt L_disambig.fst; fstcompile G.txt G.fst")


def _run(folder, commands):
    programs = kaldi_program("make-h-transducer").parent
    paths = {"PATH": f"{programs}:{os.environ['PATH']}"}
    # OpenFst finds its lookahead type as a plug-in.
    paths["LD_LIBRARY_PATH"] = str(programs.parent / "lib/fst")
    shell = ["bash", "-e", "-o", "pipefail", "-c", commands]
    subprocess.run(shell, check=True, cwd=folder, env=os.environ | paths)
