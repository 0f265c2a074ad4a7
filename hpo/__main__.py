from hpo.cli.app import main

main()
