"""What the sources of Argo CD and Flux share: clones, exports of commits, and the programs that render them."""
