"""What all commands share: options, exit statuses, files and wording."""
