from streamw2v.cli import main

main()
