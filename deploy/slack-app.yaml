# The manifest of jobherald's Slack app. Make one app for each install.
display_information:
  name: jobherald
  description: Tells how Kubernetes Jobs end
features:
  bot_user:
    display_name: jobherald
oauth_config:
  scopes:
    bot:
      - chat:write   # with chat:write.public too, public channels need no invitation
settings:
  # These two are for the buttons, which also need an App-Level Token.
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
