from caisc_cli.main import main

main()
