from floodward.cli import main

main(prog_name="floodward")
