"""The IPython host: magics, the code runner, and asking the person."""
