from ovda.cli.main import program

program()
