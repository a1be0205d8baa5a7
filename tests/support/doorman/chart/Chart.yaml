apiVersion: v2
name: doorman
version: 0.1.0
