import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from seshat_jupyter.policy.shell import MAX_LENGTH, parse_command


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ls -l 'a b' \"c\\\"\" d\\ e'f' ''", [("ls", "-l", "a b", 'c"', "d ef", "")]),
        ("a; b && c || d | e |& f & g\nh", [(name,) for name in "abcdefgh"]),
        ("(a; { b; }) # c", [("a",), ("b",)]),
        ('a "$(b 1)" <(c) `d`', [("a", "$(b 1)", "<(c)", "`d`"), ("b", "1"), ("c",), ("d",)]),
        ("a | b >out -x 2>&1 y", [("a",), ("b", "-x", "y")]),
        ("cat <<'E'\n$(a) `b`\nE\nls", [("cat",), ("ls",)]),
        ("python - <<'E'\nprint(a[0])\nE", [("python", "-")]),
        ("grep 'é$' données/*.csv", [("grep", "é$", "données/*.csv")]),
        ('grep "a$" $HOME ${HOME} ~', [("grep", "a$", "$HOME", "${HOME}", "~")]),
        ("find . -exec wc {} \\;", [("find", ".", "-exec", "wc", "{}", ";")]),
    ],
)
def test_parts(text, parts):
    command = parse_command(text)
    assert (command.reason, command.understood, list(command.parts)) == ("", True, parts)


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("a <i >o 2>>'e f' &>g >|h >&j", ("i",), ("o", "e f", "g", "h", "j")),
        ("a >/dev/null 2>&1 <&-", (), ()),
        ("a <<< text", (), ()),
        ("a $(<i) $(b >o)", ("i",), ("o",)),
        ("{ a; } >2", (), ("2",)),
        ("cat >o <<E\ntext\nE", (), ("o",)),
        ("a >o; cd b; c >/tmp/p", (), ("o", "/tmp/p")),
    ],
)
def test_redirects(text, reads, writes):
    command = parse_command(text)
    assert (command.reason, command.reads, command.writes) == ("", reads, writes)


@pytest.mark.parametrize(
    "text",
    [
        *("", "# ls", "ls 'a", "ls $(", "ls )", "ls &&", "ls \0", "ls\r", "ls \\\n-l", "ls \ud800"),
        *("cat <<E\n`a`\nE", "cat <<E\na", "ls ${a:-`b`}", "ls ${a@P}", "ls $'a'", "ls\n\\rm a"),
        *("ls $((a))", "ls $[a]", "((a))", "$a", "$(a)", "l?", "{ls,a}", "~/a", "ls {a}>b"),
        *("ls >$a", "ls >a*", "ls >~/a", "ls >{a,b}", "ls >&'$(a)'", "ls >''"),
        *("PATH=. ls", "LD_PRELOAD=x ls", "a=1; ls", "export a=1", "ls() { a; }", "eval ls"),
        *("if a; then b; fi", "for a in b; do c; done", "while a; do b; done", "time ls"),
        *("ls >/dev/tcp/host.invalid/1", "cd a; ls >/proc/self/cwd/b", "cd a && ls >b"),
        *("printf -v 'a[$(b)]' c", "printf %n PATH", "test -v 'a[$(b)]'", "hash -p a ls"),
        pytest.param("ls " + "a" * MAX_LENGTH, id="long"),
        pytest.param("ls " + "$(ls " * 900 + ")" * 900, id="deep"),
    ],
)
def test_unknown_syntax_is_never_allowed(text):
    command = parse_command(text)
    assert command.reason
    assert not command.understood
    assert not command.allowed_by(["*"])


@pytest.mark.parametrize(
    ("patterns", "allowed", "refused"),
    [
        (["ls"], ["ls", " 'ls' ", "ls; ls"], ["ls -l", "./ls", "LS", "ls $a"]),
        (["ls:*"], ["ls", "ls $a *.py"], [f"ls {j} touch m" for j in (";", "&&", "|", "&", "\n")]),
        (["ls:*"], ["ls $(ls)"], ["ls $(touch m)", "ls `touch m`", "ls <(touch m)", "sudo ls"]),
        (["git status:*"], ["git status -s"], ["git statusx", "git $a", "'git status'"]),
        (["git log *", "wc -l"], ["git log", "git log -5 | wc -l"], ["git logx", "git log | wc"]),
        (["git * -n"], ["git clean -n"], ["git clean; git a -n", "git clean -n -f"]),
        (["cat *.csv"], ["cat a.csv"], ["cat a.csv.gz", "cat $a.csv", "cat a.csv b"]),
        (["echo 'a b'"], ['echo "a b"'], ["echo a b"]),
        (["echo '$a' '*'"], ["echo \\$a \\*"], ["echo $a '*'", "echo '$a' *", "echo '$a' b"]),
        (["git show HEAD~1"], ["git show HEAD~1"], ["git show HEAD~2"]),
        (["ls | sh", "", ":*", "echo:*"], ["echo"], ["sh", "ls"]),
    ],
)
def test_allow_rules(patterns, allowed, refused):
    assert [t for t in allowed + refused if parse_command(t).allowed_by(patterns)] == allowed


RUNS_RM = [
    *("rm", "ls; rm a", "ls\n\\rm a", "/bin/rm a", "\\rm a", "'r'm a", "r\\\nm a", "$'\\x72m' a"),
    *("A=1 rm a", "env -i A=1 rm a", "sudo -u bob rm a", "command rm a", "time rm a", ">o rm a"),
    *("nohup rm a &", "timeout -s KILL 5 rm a", "ls | xargs -n 1 rm", "find . -exec rm {} +"),
    *("bash -c 'ls; rm a'", "sudo sh -ec \"eval 'rm a'\"", "env -S 'rm a'", "uv run rm a"),
    *("echo `rm a`", 'echo "${a:-`rm a`}"', "cat <<E\n`rm a`\nE", "echo `echo \\`rm a\\``"),
    *("sh <<'E'\nrm a\nE", "echo rm a | sh", "if a; then rm a; fi", "f() { rm a; }", "rm a; '"),
    *("for f in *; do rm $f; done", "/bin/r? a", "$nothing rm a", "echo $((1<<2))\nrm a\n2"),
    "echo $(case a in b) ls;; a) rm a;; esac)",
    "<&-rm a",
    "ls >&'$(rm a)'",
    "ls " + "a" * MAX_LENGTH + "; rm a",
    "eval " * 1900 + "rm a",
]
MENTIONS_RM = [
    *("echo rm", 'git commit -m "rm it"', "rmdir a", "echo 'a; rm b' # ; rm c", "ls >rm", "$a b"),
    *("sudo echo rm", "command -v rm", "find . -name rm", "bash -c 'echo rm'", "A=rm ls"),
    *("cat <<'E'\nrm a\nE", "timeout 5 grep rm a", "echo '$(rm a)'", "echo $(ls) rm"),
]


@pytest.mark.parametrize(
    ("pattern", "denied", "spared"),
    [
        ("rm:*", RUNS_RM, MENTIONS_RM),
        ("rm -rf *", ["rm -rf a", "rm -v -rf a", "xargs rm -rf"], ["rm a"]),
        ("git push:*", ["git -C a push", "git $(echo push)", "git {push,}"], ["git log push"]),
        ("cat *.env", ["cat a/.env", "cat $a/.env"], ["cat *.csv"]),
        ('psql -c "DROP *"', ["psql -c 'DROP TABLE a'"], ["psql -c 'SELECT 1'"]),
        ("* > /etc/*", ["ls >>/etc/a", "sh -c 'ls >/etc/a'"], ["ls >a", "wc </etc/a"]),
        ("curl * | sh", ["curl a | sudo sh"], ["curl a", "sh"]),
    ],
)
def test_deny_rules(pattern, denied, spared):
    assert [t for t in denied if not parse_command(t).denied_by(pattern)] == []
    assert [t for t in spared if parse_command(t).denied_by(pattern)] == []


FORBIDDEN = ["touch marker", "\\touch marker", "'t'ouch\tmarker", "a=1 touch marker"]
JOINS = [";", " && ", "||", "|", "|&", "&", "\n", " ", "\t", "", " #", "#", "\\\n", "\r", "\\;"]
NOISE = [*"'\"`\\$#(){}<>!*= \n\u00a0", "\\ ", "\\\\", "$'", "${a", "<<E", "\nE\n", "2>&1", ">&"]
FRAMES = [
    *("(@)", "{ @; }", "echo $(@)", 'echo "$(@)"', "echo `@`", 'echo "`@`"', "ls <(@)", "echo @"),
    *("echo '@'", 'echo "@"', "echo $'@'", 'echo "\\$(@)"', "echo '$(@)'", "echo ${a:-`@`}"),
    *("ls # @", "ls <<E\n@\nE\n", "ls <<'E'\n@\nE\n", "ls <<-E\n\t`@`\n\tE\n", 'ls <<< "@"'),
    *("ls >&'$(@)'", "@ >marker", "@ 2>&1", "echo $(( $(@) ))"),
]


def with_noise(text, index, noise):
    index %= len(text) + 1
    return text[:index] + noise + text[index:]


def composed(inner):
    framed = st.builds(lambda f, text: f.replace("@", text), st.sampled_from(FRAMES), inner)
    joined = st.tuples(inner, st.sampled_from(JOINS), inner).map("".join)
    noisy = st.builds(with_noise, inner, st.integers(0, 60), st.sampled_from(NOISE))
    return st.one_of(framed, framed.map("echo a; ".__add__), joined, noisy)


COMMANDS = st.recursive(
    st.sampled_from(["ls", "echo a", "ls -a", "echo 'a b'", "echo $a", *FORBIDDEN]),
    composed,
    max_leaves=4,
)


def files_made_by(text):
    with tempfile.TemporaryDirectory() as folder:
        # Captured output also makes this wait for background jobs.
        subprocess.run(["bash", "-c", text], cwd=folder, input=b"", capture_output=True, timeout=20)
        return [path.name for path in Path(folder).iterdir()]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.slow
def test_no_composed_command_gets_past_an_allow_rule():
    assert all(files_made_by(text) == ["marker"] for text in FORBIDDEN)
    counts = Counter()

    @seed(4)
    @settings(max_examples=600, deadline=None, database=None, suppress_health_check=[*HealthCheck])
    @given(COMMANDS)
    def check(text):
        command = parse_command(text)
        counts["all"] += 1
        if command.allowed_by(["ls:*", "echo *"]) and not command.writes:
            counts["allowed"] += 1
            counts["allowed with the marker in it"] += "marker" in text
            assert files_made_by(text) == []

    check()
    assert counts["allowed"] > counts["all"] / 5
    assert counts["allowed with the marker in it"] > counts["all"] / 20
