"""Messages to Slack, Discord, Telegram, WhatsApp and email, through apprise."""
