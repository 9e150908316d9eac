apiVersion: v2
name: sorsa
description: Deploys services to Kubernetes from Git, and answers on every commit whether it worked
type: application
version: 0.1.0
