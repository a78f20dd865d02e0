import sys

from spasc.cli import main

sys.exit(main())
