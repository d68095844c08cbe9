"""`python -m awapose_ext` is `awapose`, in the form that `torchrun -m` takes."""

import sys

from awapose_ext.cli.main import main

sys.exit(main())
