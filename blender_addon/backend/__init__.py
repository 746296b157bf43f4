"""Installing, starting and calling the backend. Nothing here imports bpy."""
