import random

import pytest
from support.inventory import ROWS, read_table

from seshat_jupyter.runtime.toolset.search import Document, Found, search
from seshat_jupyter.tools import builtin_tools

TOOLS = [
    Document(t.name, t.family, tuple(t.aliases), t.schema.description, t.signature.names)
    for t in builtin_tools()
]
REQUESTS = read_table("tool-requests.tsv")


def document(name, description="", aliases=(), parameters=()):
    return Document(name, "user", aliases, description, parameters)


def find(query, limit=8, among=TOOLS):
    return search(among, query, limit).names


def test_the_requests_cover_every_family_of_the_inventory():
    families = {row.name: row.family for row in ROWS}
    assert len(families) == len(ROWS) == 147
    assert len(REQUESTS) >= 60
    assert {families[row["tool"]] for row in REQUESTS} == set(families.values())


def test_nine_requests_in_ten_have_their_tool_in_the_top_three():
    missed = [row for row in REQUESTS if row["tool"] not in find(row["request"], 3)]
    assert len(missed) <= len(REQUESTS) // 10, missed


def test_every_name_and_alias_finds_its_own_tool_first():
    for tool in TOOLS:
        for spelling in (tool.name, tool.name.upper(), *tool.aliases):
            assert find(spelling, 1) == [tool.name]


def test_select_takes_names_and_aliases_in_order_whatever_the_limit():
    found = search(TOOLS, " Select: GIT_LOG, mkdir,nope,git_log, 'tree',,nope", 1)
    assert found == Found(["git_log", "create_directory", "tree"], ["nope"])


def test_select_prefers_a_name_to_an_alias_and_the_exact_case():
    tools = [document("Read"), document("read"), document("read_file", aliases=("read",))]
    assert find("select:read", among=tools) == ["read"]
    assert find("select:Read", among=tools) == ["Read"]


def test_a_name_in_a_sentence_comes_first_unless_it_is_a_plain_word():
    assert find("send a message to a slack channel after `git_log`.")[0] == "git_log"
    assert find("read the cells of a notebook")[0] == "notebook_read"


def test_a_required_word_filters_and_the_rest_rank():
    assert find("+slack send message") == ["slack_send"]
    first, *others = find("+git +branches switch")
    assert first == "git_branch" and set(others) == {"git_status", "git_pr", "enter_worktree"}
    assert find("+zebra git_log") == []


def test_a_name_outweighs_a_description_which_outweighs_a_parameter():
    tools = [
        document("one", "Other.", parameters=("invoice",)),
        document("two", "Invoice.", parameters=("other",)),
        document("invoice_three", "Other."),
    ]
    assert find("invoices", among=tools) == ["invoice_three", "two", "one"]


@pytest.mark.parametrize("query", ["github", "issue", "create", "createIssue", "html"])
def test_names_are_split_into_words(query):
    name = "mcp__GitHub__createHTMLIssue"
    assert find(query, among=[document("other"), document(name)]) == [name]


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ("directories", "directory"),
        ("copied", "copy"),
        ("running", "run"),
        ("branches", "branch"),
        ("processes", "process"),
        ("statuses", "status"),
        ("staging", "stage"),
        ("validation", "validate"),
        ("defined", "definition"),
        ("folders", "directory"),
        ("pictures", "image"),
        ("sub-agent", "subagent"),
        ("https://example.org", "URL"),
        ("sales.csv", "file"),
        ("ДАННЫЕ", "данные"),
    ],
)
def test_other_ways_to_say_a_word_match(asked, written):
    tools = [document("one", "Other."), document("two", written)]
    assert find(asked, among=tools) == ["two"]


def test_the_word_itself_beats_a_rarer_synonym():
    tools = [document("x", "Erase."), *(document(name, "Delete.") for name in "bcde")]
    assert find("delete", among=tools) == [*"bcde", "x"]


def test_ties_keep_the_given_order_up_to_the_limit():
    tools = [document(name, "Plot.") for name in "zbm"]
    assert find("plot", 2, tools) == ["z", "b"]
    assert find("plot", 0, tools) == find("plot", -1, tools) == []


@pytest.mark.parametrize(
    "query", ["", " \n", "+", "select:", "what is the", "zebra quiche", "删除文件", "🙂", "(*["]
)
def test_nothing_relevant_gives_nothing(query):
    assert search(TOOLS, query, 8) == Found([], [])


def test_tools_without_words_can_be_searched():
    assert find("file", among=[]) == []
    assert find("the", among=[Document("the", "", (), "")]) == ["the"]


def test_any_query_gives_distinct_known_names_within_the_limit():
    chance = random.Random(4)
    pieces = ["+", " ", ",", ":", "_", "file", "git_log", "Page", "é", "İ", "表", "\0", "\ud800"]
    for _ in range(300):
        names = find("".join(chance.choices(pieces, k=chance.randrange(12))), 5)
        assert len(set(names)) == len(names) <= 5
        assert set(names) <= {tool.name for tool in TOOLS}
