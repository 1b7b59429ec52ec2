import sys

from seshat_jupyter.cli import main

sys.exit(main())
