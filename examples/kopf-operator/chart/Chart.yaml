apiVersion: v2
name: greeter
description: A kopf operator that keeps a ConfigMap with a message for each Greeting
version: 0.1.0
