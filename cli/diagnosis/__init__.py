"""Where the time of a run goes, and where its error comes from."""
