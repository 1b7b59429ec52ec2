"""What a model that writes code fences may write, in llama.cpp's GBNF."""


def not_starting(word: str, first: str, later: str, rest: str) -> str:
    """Allow text that does not start with `word`, in either case.

    Args:
        first: Characters that may not come first, as in a character class.
        later: The same for those that follow.
        rest: The rule for what follows once the text has parted from `word`.
    """
    letter = word[0].lower() + word[0].upper()
    other = f"[^{letter}{first}] {rest}"
    if len(word) == 1:
        return f"( {other} )"
    return f"( {other} | [{letter}] {not_starting(word[1:], later, later, rest)}? )"


# A reply ends when its first fence closes: what a small model writes after that is invented
# output. A stop string cannot do this, as it cannot tell a closing fence from an opening. Line
# breaks may follow, because they can share a token with the last backtick.
_RULES = r"""
any   ::= prose ( "`"{0,2} | "```" [^\n]* "\n" ( line "\n" )* " "* close )
prose ::= ( "`"{0,2} [^`] )*
line  ::= " "* ( "`"{1,2} ( [^`\n] [^\n]* )? | [^ `\n] [^\n]* )?
close ::= "```" "\n"{0,2}
code  ::= "```python\n" start "\n" ( "\n"? " "* [^ #`\n] [^`\n]* "\n" )* "\n"? close
start ::= """
# Comments would double the wait, and after a stray backtick it rambles. Opening with an import,
# it recites a tutorial in place of the answer. Forgotten imports are added later.
_RULES += not_starting("import", r"f #`\n", r"`\n", r"[^`\n]*")
_RULES += ' | "f" ' + not_starting("rom ", r"`\n", r"`\n", r"[^`\n]*")
_RULES += ' | "from " ' + not_starting("pandas", r"0-9 `\n", r"`\n", r"[^`\n]*") + "\n"

ANY = "root ::= any" + _RULES
CODE = "root ::= code" + _RULES
CODE_OR_WORDS = "root ::= code | [^`] any" + _RULES
