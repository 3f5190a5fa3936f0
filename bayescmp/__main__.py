from bayescmp.cli import main

main()
