# Debian's Python, which sees Debian's pytest whatever comes first on PATH.
PYTHON ?= /usr/bin/python3
