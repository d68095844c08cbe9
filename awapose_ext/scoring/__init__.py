"""PCKB, OKS, OSPA, AP and tracking scores. No torch."""
