from bigott.cli import main

raise SystemExit(main())
