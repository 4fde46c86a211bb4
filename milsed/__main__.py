import sys

from milsed.cli import main

sys.exit(main())
