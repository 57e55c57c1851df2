"""`python app.py` is `attnviz serve`."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 15):
        sys.exit("attnviz needs Python 3.15 or later, and this is " + sys.version.split()[0] + ".")

    from attnviz.cli import main

    main(["serve", *sys.argv[1:]])
