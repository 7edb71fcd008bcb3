"""Read and store payee lists, watch lists, lists of issued checks, payer lists and policies."""
