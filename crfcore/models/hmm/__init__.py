"""The hidden Markov model: its parameters, counting, Baum-Welch and sampling."""
