"""python -m catalogue"""

from catalogue import cli, registry


def command(*, common: cli.Common = cli.Common()) -> None:
    """List the builders: name, the data it takes, and what it is."""
    registry.load_files(common.builders)
    builders = [registry.get(name) for name in registry.names()]
    if common.json:
        rows = [
            {"name": b.name, "takes": b.takes, "tasks": b.tasks, "summary": b.summary, "options": b.defaults}
            for b in builders
        ]
        cli.print_json({"builders": rows})
    else:
        cli.print_table(["Builder", "Takes", "What it is"], [[b.name, ", ".join(b.takes), b.summary] for b in builders])


if __name__ == "__main__":
    cli.run(command, "python -m catalogue")
