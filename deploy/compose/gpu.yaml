# Gives each node one NVIDIA GPU. With only one, start node1 alone.
#
#   docker compose -f deploy/compose/compose.yaml -f deploy/compose/gpu.yaml up --build

services:
  node1:
    environment:
      ROOFTUNE_DEVICE: gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu, compute, utility]}]
  node2:
    environment:
      ROOFTUNE_DEVICE: gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu, compute, utility]}]
