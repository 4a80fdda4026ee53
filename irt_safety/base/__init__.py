"""What every part uses: errors, progress, writing files, and how names and numbers print."""
