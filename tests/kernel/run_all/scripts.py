"""The cells and the replies that these notebooks share."""

from seshat_jupyter.testing import call, reply

LOAD = "import pandas as pd\ndf = pd.read_csv('p.csv')"
# Leaves the kernel as good as new, at a fraction of a restart's cost.
RESTART = """%reset -f
import sys as _sys, seshat_jupyter as _s
_sys.modules.pop('pricing', None)
_s.current_session().reset()
_host = get_ipython().magics_manager.registry['AgentMagics']._host()
_host.state.timeline.done.clear(); _host.state.timeline.undone.clear()
del _host.history.executed[:], _host.history.sources[:]
_host.state.timeline.void.clear()"""


def run(code, **options):
    return call("run_python", code=code, **options)


def turn(*calls, answer="Done."):
    return reply(*(run(each) if isinstance(each, str) else each for each in calls)), answer
