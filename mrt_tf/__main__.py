import sys

from mrt_tf.cli.main import main

sys.exit(main())
