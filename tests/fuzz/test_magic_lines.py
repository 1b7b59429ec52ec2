import ast
from types import SimpleNamespace

from fuzz.fuzzing import fuzz, made_of
from hypothesis import assume
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from seshat_jupyter import ConfigError
from seshat_jupyter.analysis.flags import FLAGS, flags_and_words, leading_flags
from seshat_jupyter.analysis.magic_text import LiteralPrompts, without_our_magics

AWKWARD = (" ", "\t", "?", "'", '"', "'''", "\\", "#", "$x", "{x}", "%", "!", ">>> ", "=", "a", "é")
BREAKS = ("\0", "\x0c", "\x1c", "\x85", "\u2028")
FLAG_PIECES = ("--", "-", "-x", " --", *(f" {flag}" for known in FLAGS.values() for flag in known))

one_line = made_of(*AWKWARD, *BREAKS).filter(lambda text: not {"\n", "\r"} & set(text))


def magics_called(cell):
    """Run a cell through IPython's real transformers, and return what the magics would get."""
    transformers, calls = TransformerManager(), []
    transformers.cleanup_transforms.insert(0, LiteralPrompts())

    def record(*arguments):
        calls.append(arguments)

    shell = SimpleNamespace(run_line_magic=record, run_cell_magic=record)
    exec(transformers.transform_cell(cell), {"get_ipython": lambda: shell})
    return calls


@fuzz(magic=st.sampled_from(list(FLAGS)), line=made_of(*AWKWARD, *BREAKS, *FLAG_PIECES))
def test_any_line_gives_known_flags_or_a_one_line_error(magic, line):
    for read in (leading_flags, lambda *given: flags_and_words(*given, most=3)):
        try:
            flags, rest = read(magic, line)
        except ConfigError as error:
            assert "\n" not in str(error) and str(error).encode()
        else:
            assert {f"--{name.replace('_', '-')}" for name in flags} <= FLAGS[magic].keys()
            assert all(part in line for part in [*flags.values(), *rest])


@fuzz(data=st.data(), prompt=made_of(*AWKWARD, *BREAKS, *FLAG_PIECES))
def test_flags_and_prompt_come_back_as_written(data, prompt):
    line, wanted = "", {}
    for flag in data.draw(st.lists(st.sampled_from(list(FLAGS["agent"])), unique=True)):
        value, line = "", f"{line} {flag}"
        if FLAGS["agent"][flag]:
            quote = data.draw(st.sampled_from("'\""))
            value = "v" + data.draw(one_line).replace(quote, "")
            line += data.draw(st.sampled_from(["=", " ", " \t"])) + quote + value + quote
        wanted[flag[2:].replace("-", "_")] = value
    assert leading_flags("agent", f"{line} -- {prompt}") == (wanted, prompt.strip())


@fuzz(prompt=one_line, lead=st.sampled_from(["", "x = ", "if 1:\n  ", "'%agent a'  # '''\n"]))
def test_a_line_magic_gets_its_prompt_as_typed(prompt, lead):
    cell = f"{lead}%agent a{prompt}z"
    assert magics_called(cell) == [("agent", f"a{prompt}z")]
    plain, found = without_our_magics(cell)
    assert found and not any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(plain)))


@fuzz(line=one_line, body=made_of(*AWKWARD, *BREAKS, "\n", "\n%agent ", "\n  "))
def test_a_cell_magic_gets_its_prompt_as_typed(line, body):
    assume("\r" not in body)
    assert magics_called(f"%%agent a{line}\n{body}\n") == [("agent", f"a{line}", f"{body}\n")]


@fuzz(text=made_of(*AWKWARD, "\n%agent a", "\n", "\\\n"), quote=st.sampled_from(["'''", '"""']))
def test_a_magic_inside_a_string_is_left_alone(text, quote):
    source = f"s = r{quote}{text.replace(quote[0], '')} {quote}\n"
    assume("\r" not in source)
    assert "".join(LiteralPrompts()(source.splitlines(keepends=True))) == source
    assert without_our_magics(source) == (source, False)
