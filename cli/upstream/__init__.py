"""The command lines of Arm NN's ExecuteNetwork and ArmnnConverter, so that scripts written for them work."""
