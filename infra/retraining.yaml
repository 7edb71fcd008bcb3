AWSTemplateFormatVersion: "2010-09-09"
Description: Runs `tellerline retrain` for a Tellerline stack on a schedule. It cannot promote.

Parameters:
  Stack:
    Type: String
    Description: The name of the Tellerline stack.
  ModelsBucket:
    Type: String
    Description: That stack's output of the same name.
  ResultsBucket:
    Type: String
    Description: That stack's output of the same name.
  LedgerTable:
    Type: String
    Description: That stack's output of the same name.
  Repository:
    Type: String
    Description: An ECR repository whose `latest` image has Tellerline with its `train` extra.
  Schedule:
    Type: String
    Default: cron(0 6 ? * SUN *)

Resources:
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 365

  JobRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: retrain
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Deny
                Action: [s3:PutObject, s3:DeleteObject, s3:DeleteObjectVersion]
                Resource: !Sub "arn:${AWS::Partition}:s3:::${ModelsBucket}/models/*/production.json"
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${ModelsBucket}/models/reader/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${ModelsBucket}/held_back/*"
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${ModelsBucket}/models/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${ResultsBucket}/images/*"
              - Effect: Allow
                Action: s3:ListBucket
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${ModelsBucket}"
                  - !Sub "arn:${AWS::Partition}:s3:::${ResultsBucket}"
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Scan]
                Resource: !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${LedgerTable}"
              - Effect: Allow
                Action: cloudformation:DescribeStacks
                Resource: !Sub "arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Stack}/*"
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub "arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${Stack}-results"
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Sub "arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/${Repository}"
              - {Effect: Allow, Action: ecr:GetAuthorizationToken, Resource: "*"}

  # PyTorch fits in no Lambda layer, and a build needs no network of the user's own.
  Job:
    Type: AWS::CodeBuild::Project
    Properties:
      ServiceRole: !GetAtt JobRole.Arn
      TimeoutInMinutes: 120
      Artifacts: {Type: NO_ARTIFACTS}
      LogsConfig: {CloudWatchLogs: {Status: ENABLED, GroupName: !Ref Logs}}
      Environment:
        Type: LINUX_CONTAINER
        ComputeType: BUILD_GENERAL1_LARGE
        Image: !Sub "${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/${Repository}:latest"
        ImagePullCredentialsType: SERVICE_ROLE
      Source:
        Type: NO_SOURCE
        BuildSpec: !Sub |
          version: 0.2
          phases: {build: {commands: ["tellerline retrain --stack ${Stack}"]}}

  TriggerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Allow, Action: codebuild:StartBuild, Resource: !GetAtt Job.Arn}]

  Trigger:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: !Ref Schedule
      Targets: [{Id: job, Arn: !GetAtt Job.Arn, RoleArn: !GetAtt TriggerRole.Arn}]
