"""Outside knowledge: dictionaries, word clusters, word vectors and encoders."""
