"""What every other part uses: errors, ranges, files, results and processes."""
