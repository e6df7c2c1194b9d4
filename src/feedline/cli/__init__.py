"""The `feedline` command."""


def main() -> None:
    from feedline.cli.app import main as run

    run()
