"""The limit of zero mesh size, from runs on a series of meshes."""
