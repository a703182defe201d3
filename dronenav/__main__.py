#!/usr/bin/env python3
import sys

from dronenav.cli.main import main

sys.exit(main())
