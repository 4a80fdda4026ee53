"""Exploratory factor analysis of the categories: is safety one dimension?"""
