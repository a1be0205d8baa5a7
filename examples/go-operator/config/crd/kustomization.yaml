resources:
  - bases/web.example.com_websites.yaml
patches:
  - path: conversion_patch.yaml
